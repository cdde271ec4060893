"""JSON as text, in spellings that would not survive being parsed and written again."""

import json

from hypothesis import strategies as st

numbers = st.sampled_from(["1.0", "1.10", "-0.0", "1E5", "1e400", "0.1000000000000000055511", "9" * 40])
strings = st.builds(json.dumps, st.text(max_size=12), ensure_ascii=st.booleans()) | st.sampled_from(
    ['"\\/"', '"\\u0041"', '"\u2028\x85"', '"\\"}],"', '"\\\\ud800"', '"data: \\n\\n"']
)
keys = strings | st.sampled_from(['"id"', '"_meta"', '"$defs"', '"result"', '"jsonrpc"', '"progressToken"'])
scalars = numbers | strings | st.integers().map(str) | st.sampled_from(["null", "true", "false"])


def objects_of(values):
    return st.lists(st.tuples(keys, values), max_size=4).map(lambda pairs: "{" + ", ".join(map(":".join, pairs)) + "}")


def arrays_of(values):
    return st.lists(values, max_size=4).map(lambda items: "[" + " ,".join(items) + "]")


json_texts = st.recursive(scalars, lambda values: objects_of(values) | arrays_of(values), max_leaves=12)
