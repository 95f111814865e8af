"""Full-text search of sessions, and its ranking. `engine.search` is the entry point.

A passage is about 120 words of conversation, or all the tool traffic of a block of messages. The
subjects of a query are its terms other than small talk and routine words.
"""
