from recalletta.model import ModelTokens, sum_by_model


def read_tokens(memory, rollout):
    memory.take(rollout)
    return sum_by_model(memory.session(rollout.id).usage)


def test_a_repeated_count_is_one_response_and_input_leaves_out_the_cache(session, memory):
    session.item("turn_context", model="big").turn("go").count_tokens(1, 1).count_tokens(1, 1)
    session.item("turn_context", model="small").count_tokens(1, 1).turn("on").count_tokens(3, 2)
    assert read_tokens(memory, session) == [
        ModelTokens("big", 1, 6, 1, 4),
        ModelTokens("small", 1, 12, 2, 8),
    ]


def test_a_response_with_a_usage_record_is_not_counted_again(session, memory):
    usage = {"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 1}
    session.turn("go").item("token_usage_record", response_id="r", model="big", usage=usage)
    assert read_tokens(memory, session.count_tokens(1, 1)) == [ModelTokens("big", 1, 6, 1, 4)]


def test_a_fork_does_not_count_its_parents_last_response(session, memory):
    session.restart(forked_from_id="parent").item("turn_context", model="big").prompt("go")
    session.count_tokens(50, 9).reply("gone").count_tokens(51, 1)
    assert read_tokens(memory, session) == [ModelTokens("big", 1, 6, 1, 4)]


def test_the_tokens_of_a_response_with_no_count_of_its_own_are_not_lost(session, memory):
    session.item("turn_context", model="big").turn("go").count_tokens(1, 1).count_tokens(5, 2)
    assert read_tokens(memory, session) == [ModelTokens("big", 2, 30, 5, 20)]
