"""What several methods share in showing their results. `explain.views` is imported only by functions that draw."""
