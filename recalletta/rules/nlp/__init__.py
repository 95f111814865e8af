"""Reading rules in what people type, without a model. Pure functions of text."""
