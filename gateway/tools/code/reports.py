"""What a model is told of a script that has ended or is suspended."""

import itertools
from collections import Counter

from gateway.tools.code.script import Script
from gateway.tools.code.step import SHOWN_BYTES, State, Step
from gateway.tools.definitions import mistake, text_answer
from mcpgw.results import notice_block
from transports.protocol.messages import Fields, read

_LISTED_AT_EACH_END = 10
_TALLIED = 20
_NAME_CHARACTERS = 120


def of_end(script: Script) -> Fields:
    assert script.done
    if script.done.has_failed:
        result = mistake(f"{script.done.text}\n\n{_calls(script.steps)}")
    else:
        result = text_answer(script.done.text)
        if unfinished := [step for step in script.steps if step.is_unfinished]:
            told = "\n".join(["The script ended without awaiting these calls:", *_lines(unfinished)])
            result["content"].append(notice_block(told))
    result["content"] += [notice_block(step.notice) for step in script.steps if step.notice]
    return result


def of_suspension(script: Script, blocked: Step) -> Fields:
    if blocked.state is State.NEEDS_INPUT:
        questions = (blocked.reply.result or {}).get("inputRequests")
        asked = {"inputRequests": questions} if questions else {}
        return {"resultType": "input_required", "requestState": script.id, **asked}
    waiting = [step for step in script.steps if step.state is State.NEEDS_APPROVAL]
    ids = ", ".join(dict.fromkeys(filter(None, (read(step.failure, "approval", str) for step in waiting))))
    text = (
        f"The script is suspended: its call to `{blocked.asked.name}` needs a person's approval. Tell the user that "
        f"this waits for them in `mcpgw approvals` or on the dashboard: {ids or 'a request that has lapsed'}. Do not "
        f'approve it yourself. Once they have, call run_code with resume="{script.id}". No call is repeated.'
    )
    mark = {"mcpgw/error": {**blocked.failure, "resume": script.id}}
    return mistake(f"{text}\n\n{_calls(script.steps)}") | {"_meta": mark}


def of_expiry(calls: str | None) -> Fields:
    """For a model that means to resume a script that is gone."""
    if calls is None:
        return mistake(
            "That script has expired or ended, or is not this client's. The calls that it had made stay made, so check "
            "their effects before you run it again."
        )
    return mistake(
        "Nothing ran. That script was suspended, and has expired or was stopped since, so it cannot be resumed. "
        "Sending its code again now starts it from the beginning, and repeats the calls that it had made. Check their "
        f"effects, and leave out what is done.\n\nThe last that is known of it:\n{calls or 'It had made no calls.'}"
    )


def tally(steps: list[Step]) -> str:
    """The calls that were sent, without their arguments."""
    counts = Counter((step.asked.name[:_NAME_CHARACTERS], step.state is State.RAN) for step in steps if step.was_sent)
    lines = [
        f"{count} {'call' if count == 1 else 'calls'} to {name} {'ran' if has_run else 'may have run'}"
        for (name, has_run), count in counts.items()
    ]
    if len(lines) > _TALLIED:
        lines[_TALLIED:] = ["… and calls to other tools"]
    return "\n".join(lines)


def _calls(steps: list[Step]) -> str:
    return "\n".join(["Its calls:", *_lines(steps)]) if steps else "It made no calls."


def _lines(steps: list[Step]) -> list[str]:
    """Every call is counted, but the middle of a long series of like ones is not spelt out."""
    lines = []
    for (name, state), group in itertools.groupby(steps, lambda step: (step.asked.name, step.state)):
        alike = list(group)
        shown = [f"{step.asked.number + 1}. {name} {_arguments(step)} {state.value}" for step in alike]
        if len(shown) > 2 * _LISTED_AT_EACH_END:
            left_out = f"… {len(shown) - 2 * _LISTED_AT_EACH_END} more calls to {name}, each of which {state.value}"
            shown[_LISTED_AT_EACH_END:-_LISTED_AT_EACH_END] = [left_out]
        lines += shown
    return lines


def _arguments(step: Step) -> str:
    arguments = step.asked.arguments
    return arguments[:SHOWN_BYTES].decode(errors="ignore") + ("…" if len(arguments) > SHOWN_BYTES else "")
