"""How the model's probabilities decide between a call and an answer in words."""

from types import SimpleNamespace

import pytest
from foreword.app.service.openai_messages import read_messages
from foreword.app.service.tool_picking import Picking
from foreword.constraints.tree import conjuncts

TOOLS = {"book": "Book a room.", "cancel": "Cancel a booking."}
ASKED = [{"role": "user", "content": "Cancel my room."}]
ANSWERED = [*ASKED, {"role": "assistant", "content": "Which one?"}, {"role": "user", "content": "B12."}]
CALL = {"id": "1", "type": "function", "function": {"name": "cancel", "arguments": "{}"}}
RESULT = [
    *ASKED,
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "ok"},
]


@pytest.mark.parametrize(
    ("messages", "chances", "tool"),
    [
        (ASKED, [(0.05, 0.05)], None),
        (ASKED, [(0.08, 0.12)], "cancel"),
        (ANSWERED, [(0.05, 0.05), (0.1, 0.5)], None),
        (ANSWERED, [(0.3, 0.05), (0.1, 0.5)], "book"),
        (ANSWERED, [(0.3, 0.05), (0.1, 0.8)], "cancel"),
        (RESULT, [(0.1, 0.5)], None),
        (RESULT, [(0.8, 0.1)], "book"),
    ],
)
def test_earlier_turns_and_results_call_for_more_certainty(messages, chances, tool):
    responses = [SimpleNamespace(probabilities=dict(zip(TOOLS, its, strict=True))) for its in chances]
    assert Picking(TOOLS, False, read_messages(messages)).picked(responses) == tool


def test_the_last_message_is_asked_about_alone_too():
    alone, after = (it.prompt for it in Picking(TOOLS, False, read_messages(ANSWERED)).requests(None))
    assert alone.endswith("\n\nRequest: B12.\nTool:") and "my room" not in alone
    assert after.endswith("\n\nEarlier: Cancel my room. Which one?\nRequest: B12.\nTool:")


@pytest.mark.parametrize("names", [["chat", "play_music"], ["chat", "advice", "writing", "knowledge"]])
def test_a_tool_may_have_the_name_of_an_example(names):
    [request] = Picking(dict.fromkeys(names, "Ours."), False, read_messages(ASKED)).requests(None)
    for name in names:
        assert request.prompt.count(f"- {name}:") == 1 and f"Tool: {name}" not in request.prompt
    assert set(conjuncts(request.constraints)[0].options("")) > set(names)
