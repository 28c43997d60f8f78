"""Unknowns, diffs, reads and upgrades."""

from dataclasses import dataclass, replace
from typing import Annotated

import pytest

from purlin_sdk import Attr, Diff, Error, Finding, Found, Resource, State, if_known, is_known
from purlin_sdk._proto import provider_pb2 as pb
from wire import UNKNOWN, codes, plain, secret, steps, value


@dataclass
class Disk:
    size: int
    kind: str = "ssd"


@dataclass
class Inputs:
    name: Annotated[str, Attr(replace=True)]
    region: Annotated[str, Attr(replace=True)] = "eu"
    text: str = ""
    disk: Disk | None = None


@dataclass
class Attributes:
    id: Annotated[str, Attr(stable=True)]
    length: Annotated[int, Attr(reveals=["text"])]


class Server(Resource[Inputs, Attributes]):
    def reconcile(self, cx, inputs, old, state):
        return State(Attributes("1", len(inputs.text)))

    def delete(self, cx, inputs, state):
        pass


def server(**members):
    return type("Variant", (Server,), members)()


STATE = pb.ObjectState(attributes=value({"id": "1", "length": 0}))


def verdict(engine, new, **more):
    old = {"name": "a", "region": None, "text": "", "disk": {"size": 1}}
    reply = engine.ok("Diff", old_inputs=old, new_inputs=old | new, state=STATE, **more)
    name = pb.Verdict.Name(reply.verdict).removeprefix("VERDICT_")
    return " ".join([name, *(steps(path)[0] for path in reply.replace_paths)])


def test_a_check_of_an_unknown_waits_and_runs_before_the_change(serving):
    def validate(self, cx, inputs):
        with if_known():
            if inputs.name == "bad":
                raise Error("bad_name", "no")
        if inputs.disk and inputs.disk.kind == "tape":
            raise Error("bad_disk", "no")

    engine = serving(server(validate=validate))
    assert codes(engine.validate({"name": UNKNOWN, "disk": UNKNOWN})) == []
    partly = {"name": UNKNOWN, "disk": {"size": UNKNOWN, "kind": "tape"}}
    assert codes(engine.validate(partly)) == ["bad_disk"]
    assert codes(engine.call("Reconcile", inputs={"name": "bad"})) == ["bad_name"]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"text": "x"}, "NO_OPINION"),
        ({"region": "us"}, "REPLACE region"),
        ({"region": "eu"}, "UPDATE"),
        ({"region": UNKNOWN}, "UPDATE region"),
        ({"region": UNKNOWN, "name": "b"}, "REPLACE name"),
    ],
)
def test_a_trigger_replaces_unless_its_default_was_only_written_out(serving, new, expected):
    engine = serving(Server())
    assert engine.schema().lifecycle.diff
    assert verdict(engine, new) == expected


def test_only_a_diff_that_needs_no_settings_answers_a_sandbox(serving):
    unconfigured = pb.Subject(type="demo_thing")
    assert verdict(serving(Server()), {"name": "b"}, subject=unconfigured) == "REPLACE name"
    opinionated = serving(server(diff=lambda *_: None))
    assert codes(opinionated.call("Diff", subject=unconfigured)) == ["provider_not_configured"]


def test_a_diff_cannot_take_an_unknown_for_a_value(serving):
    def diff(self, cx, old, new, state):
        try:
            return Diff(replace=["disk"] if old.disk != new.disk else [])
        except Exception:
            return Diff(update=False)

    engine = serving(server(diff=diff))
    assert verdict(engine, {"disk": {"size": 2}}) == "REPLACE disk"
    assert verdict(engine, {"disk": {"size": UNKNOWN}}) == "UPDATE disk"
    assert verdict(engine, {"name": "b"}) == "UPDATE"


def test_a_diff_that_sees_no_change_does_not_hide_what_it_could_not_see(serving):
    engine = serving(server(diff=lambda *_: Diff(update=False)))
    assert verdict(engine, {"text": "x"}) == "NOOP"
    assert verdict(engine, {"text": UNKNOWN}) == "UPDATE"
    assert verdict(engine, {"text": secret("")}) == "UPDATE"
    assert verdict(engine, {}, new_bindings=[pb.Binding(sid="s", data=value(1))]) == "UPDATE"


def test_a_prediction_joins_the_stable_attributes_of_an_object_that_stays(serving):
    engine = serving(server(predict=lambda self, cx, inputs: {"length": len(inputs.text)}))

    def planned(new, **more):
        reply = engine.ok("Diff", new_inputs=new, **more)
        attributes = reply.planned.attributes.object.attributes
        return {name: plain(v) for name, v in attributes.items() if not v.HasField("unknown")}

    existing = {"old_inputs": {"name": "a"}, "state": STATE}
    assert planned({"name": "a", "text": "xy"}) == {"length": 2}
    assert planned({"name": "a", "text": "xy"}, **existing) == {"id": "1", "length": 2}
    assert planned({"name": "a", "text": UNKNOWN}, **existing) == {"id": "1"}
    assert planned({"name": "b"}, **existing) == {"length": 0}


def test_a_placeholder_is_made_from_what_is_known(serving):
    def precreate(self, cx, inputs):
        return State(Attributes(inputs.name, int(is_known(inputs, "text"))))

    engine = serving(server(precreate=precreate))
    made = engine.ok("Precreate", inputs={"name": "a", "text": UNKNOWN})
    assert plain(made.state.attributes) == {"id": "a", "length": 0}
    assert codes(engine.call("Precreate", inputs={"name": UNKNOWN})) == ["input_unknown"]


def test_an_attribute_is_as_sensitive_as_the_input_that_it_reveals(serving):
    engine = serving(Server())
    for text, expected in [(value("x"), False), (secret("x"), True)]:
        state = engine.ok("Reconcile", inputs={"name": "a", "text": text}).state
        attributes = state.attributes.object.attributes
        assert (attributes["id"].sensitive, attributes["length"].sensitive) == (False, expected)


def test_a_default_is_not_drift_and_a_drifted_secret_stays_one(serving):
    def read(self, cx, inputs, state, id):
        return Found(State(Attributes(id, 0)), owned=False, observed=replace(inputs, text="new"))

    inputs = {"name": "a", "region": None, "text": secret("old"), "disk": {"size": 1, "kind": None}}
    found = serving(server(read=read)).ok("Read", inputs=inputs, locator=pb.Locator(import_id="7"))
    assert (found.finding, plain(found.state.attributes)["id"]) == (pb.FINDING_UNOWNED, "7")
    assert found.observed_inputs == value(inputs | {"text": secret("new")})


@pytest.mark.parametrize(
    ("read", "code"),
    [
        (lambda *_: None, "provider_bug"),
        (lambda *_: 1 / 0, "provider_bug"),
        (lambda self, cx, inputs, *_: inputs.name or Finding.ABSENT, "input_unavailable"),
    ],
)
def test_a_read_that_goes_wrong_is_never_absent(serving, read, code):
    reply = serving(server(read=read)).call("Read", inputs={"name": None})
    assert (codes(reply), reply.finding) == ([code], pb.FINDING_CANNOT_TELL)


def test_an_upgrade_renames_fields_and_keeps_their_secrets(serving):
    def upgrade(self, cx, stored):
        stored.inputs["text"] = stored.inputs.pop("body")
        stored.state.attributes["length"] = int(stored.state.attributes.pop("size"))

    engine = serving(server(schema_version=2, upgrade=upgrade))
    state = pb.ObjectState(
        attributes=value({"id": "1", "size": "3"}), physical_id="p", private=b"x"
    )
    inputs = {"name": "a", "body": secret("abc")}
    reply = engine.ok("Upgrade", stored_version=1, inputs=inputs, state=state)
    assert reply.inputs == value({"name": "a", "text": secret("abc")})
    state.attributes.CopyFrom(value({"id": "1", "length": secret(3)}))
    assert reply.state == state
    assert codes(engine.call("Upgrade", stored_version=3)) == ["provider_too_old"]


def test_renaming_an_unset_secret_makes_nothing_sensitive(serving):
    def upgrade(self, cx, stored):
        stored.inputs = {"name": stored.inputs["login"], "text": stored.inputs["body"]}

    engine = serving(server(schema_version=2, upgrade=upgrade))
    reply = engine.ok("Upgrade", stored_version=1, inputs={"login": "a", "body": secret(None)})
    assert reply.inputs.object.attributes["name"] == value("a")


def test_a_move_is_told_the_former_type(serving):
    def move_from(self, cx, provider, type, stored):
        stored.inputs = {"name": f"{provider} {type} {stored.version} {stored.state}"}

    engine = serving(server(move_from=move_from))
    reply = engine.ok("Move", former_provider="old", former_type="old_box", stored_version=4)
    assert (plain(reply.inputs), reply.HasField("state")) == ({"name": "old old_box 4 None"}, False)
