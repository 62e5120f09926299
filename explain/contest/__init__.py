"""The challenger's contest between white boxes and a black box. `explain.methods.challenger` runs it."""
