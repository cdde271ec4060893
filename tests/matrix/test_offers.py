"""Tools, prompts, resources and completion, in every cell of the matrix."""


def test_calls_with_the_same_id_reach_their_own_callers(both):
    first, second = both
    held = [each.hold() for each in both]
    assert held[0] == held[1]

    assert second.release(held[1])["structuredContent"] == {"mark": second.mark}
    assert first.replies_to(held[0]) == []
    assert first.release(held[0])["structuredContent"] == {"mark": first.mark}


def test_clients_have_state_of_their_own_unless_the_server_has_but_one(cell, both):
    before, after = ([each.value("echo")["session"] for each in both] for _ in range(2))

    assert before == after
    assert (before[0] == before[1]) == cell.one_state


def test_prompts(cell, both):
    for each in both:
        listed = each.listed("prompts/list", "prompts")
        assert listed[f"{each.prefix}greet"]["arguments"] == [{"name": "who", "required": True}]

    sent = [each.send("prompts/get", each.tool("greet", who=each.mark)) for each in both]

    for each, request_id in zip(both, sent, strict=True):
        [message] = each.result_of(request_id)["messages"]
        assert message["content"]["text"] == f"Hello, {each.mark}, from {cell.server}"


def test_resources_and_templates(cell, both):
    readme = f"{cell.server}://docs/readme"
    for each in both:
        assert readme in each.listed("resources/list", "resources", "uri")
        templates = each.listed("resources/templates/list", "resourceTemplates", "uriTemplate")
        assert f"{cell.server}://notes/{{id}}" in templates

    uris = [(each, uri) for each in both for uri in (readme, f"{cell.server}://notes/{each.mark}")]
    sent = [each.send("resources/read", {"uri": uri}) for each, uri in uris]

    for (each, uri), request_id in zip(uris, sent, strict=True):
        expected = {"uri": uri, "mimeType": "text/plain", "text": f"{uri} of {cell.server}"}
        assert each.result_of(request_id)["contents"] == [expected]


def test_completion(cell, both):
    template = f"{cell.server}://notes/{{id}}"
    for each in both:
        prompt = {"type": "ref/prompt", "name": f"{each.prefix}greet"}
        for ref, at_server in ((prompt, "greet"), ({"type": "ref/resource", "uri": template}, template)):
            result = each.result("completion/complete", {"ref": ref, "argument": {"name": "id", "value": each.mark}})
            assert result["completion"]["values"] == [f"{each.mark} for {at_server}"]


def test_a_missing_resource_has_an_error_code_that_the_client_knows(cell, both):
    for each in both:
        uri = f"{cell.server}://notes/{each.mark}-missing"
        error = each.error("resources/read", {"uri": uri})

        assert error["code"] == (-32002 if cell.client_era == cell.server_era == "legacy" else -32602)
        assert error["data"] == {"uri": uri}
