"""The context that agents receive: the start context, rules, the hint and the hand-over brief."""
