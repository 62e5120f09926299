"""MLflow's models: live, as `pyfunc` objects, and saved, as folders."""
