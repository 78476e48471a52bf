"""The APIs through which a model is asked, a module each."""
