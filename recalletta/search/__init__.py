"""Full-text search of sessions, and its ranking. `engine.search` is the entry point.

A passage is about 120 words of conversation, or all the tool traffic of a block of messages. The
subjects of a query are its terms other than small talk and routine words.

`ranker` orders sessions by their passages. `recall` then reads the exchanges around the best
passages, cuts them into excerpts of a sentence or two, and fills a budget with the best of those.
"""
