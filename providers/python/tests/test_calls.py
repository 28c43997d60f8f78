"""Errors, notes, cancellation, settings, and the process itself."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import grpc
import pytest

from purlin_sdk import (
    Config,
    Context,
    DataSource,
    Deletion,
    Error,
    MissingCredentials,
    NoAnswer,
    Provider,
    Resource,
    State,
)
from purlin_sdk._proto import provider_pb2 as pb
from wire import Engine, codes, plain, steps, stub, value


@dataclass
class Attributes:
    id: str


def thing(reconcile, **members):
    class Thing(Resource[None, Attributes]):
        def delete(self, cx, inputs, state):
            return Deletion.IN_PROGRESS

    return type("Variant", (Thing,), {"reconcile": lambda _, cx, *a: reconcile(cx), **members})()


def raising(failure):
    def fail(cx):
        raise failure

    return fail


def test_notes_and_warnings_come_with_the_result(serving):
    def reconcile(cx):
        for number in range(200):
            cx.note(f"{number} {cx.bindings}")
        cx.warn("odd_name", "a file is called \udcff")
        return State(Attributes("1"), id="one", physical_id="server/1", private=b"etag")

    engine = serving(thing(reconcile))
    result = engine.call("Reconcile", bindings=[pb.Binding(sid="s", data=value(1))])
    assert engine.notes == [f"{number} {{'s': 1}}" for number in range(200)]
    assert codes(result) == ["odd_name"]
    assert result.state == pb.ObjectState(
        attributes=value({"id": "1"}),
        locator=pb.Locator(import_id="one"),
        physical_id="server/1",
        private=b"etag",
    )
    assert engine.ok("Delete", state=result.state).in_progress


def test_an_error_carries_its_path_and_what_was_made(serving):
    error = Error("quota", "too many", at=("rules", 2), partial=State(Attributes("half")))
    result = serving(thing(raising(error))).call("Reconcile")
    assert (codes(result), steps(result.diagnostics[0].path)) == (["quota"], ["rules", 2])
    assert plain(result.state.attributes) == {"id": "half"}


@pytest.mark.parametrize(
    ("reconcile", "told"),
    [
        (raising(NoAnswer("lost")), "lost"),
        (raising(KeyError("é" * 100_000)), "KeyError"),
        (lambda cx: sys.exit(1), "SystemExit"),
        (lambda cx: State(Attributes(7)), "id must be str, not int"),
        (lambda cx: None, "must be a State"),
    ],
)
def test_a_bug_in_a_change_leaves_its_outcome_in_doubt(serving, reconcile, told):
    with pytest.raises(grpc.RpcError) as failure:
        serving(thing(reconcile)).call("Reconcile")
    assert failure.value.code() == grpc.StatusCode.UNKNOWN
    assert told in failure.value.details()


@pytest.mark.parametrize("call", ["Precreate", "Upgrade", "Move", "ResolveRef", "OpenEphemeral"])
def test_an_optional_call_that_is_not_overridden_is_unimplemented(serving, call):
    with pytest.raises(grpc.RpcError) as failure:
        serving(thing(None)).call(call)
    assert failure.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_stop_wakes_a_call_which_reports_what_it_has_made(serving):
    def reconcile(cx):
        cx.note("begun")
        try:
            cx.sleep(3600)
        except Error as error:
            error.partial = State(Attributes("half"))
            raise

    engine = serving(thing(reconcile))
    events = engine.start("Reconcile")
    assert next(events).note == "begun"
    engine.call("Stop")
    result = next(events).result
    assert (codes(result), plain(result.state.attributes)) == (["cancelled"], {"id": "half"})
    assert codes(engine.call("Reconcile")) == ["provider_not_configured"]


def test_a_dropped_call_is_cancelled_and_ends_before_the_next_about_its_object(serving):
    order, release = [], threading.Event()

    def reconcile(cx):
        cx.note("begun")
        try:
            cx.sleep(3600)
        finally:
            release.wait()
            order.append("first ended")

    engine = serving(thing(reconcile, delete=lambda _, cx, *a: order.append(cx.instance_id)))
    events = engine.start("Reconcile")
    next(events)
    events.cancel()
    waiting = engine.start("Delete")
    engine.instance_id = "another"
    engine.ok("Delete")
    release.set()
    next(waiting)
    assert order == ["another", "first ended", "first"]


def test_each_provider_block_has_its_own_settings():
    @dataclass
    class Settings(Config):
        token: str | None = None

        def configure(self, cx):
            if self.token is None:
                raise MissingCredentials("Set token.")

    class Whoami(DataSource[None, Attributes]):
        def run(self, cx, inputs):
            return Attributes(cx.config(Settings).token)

    provider = Provider("demo", "1.0.0", {"demo_me": Whoami()}, config=Settings)
    with Engine(provider, "demo_me") as engine:
        engine.ok("Configure", config={"token": "mine"})
        other = engine.ok("Configure", provider_instance="other", config={})
        assert other.missing_credentials == "Set token."
        assert plain(engine.ok("Invoke", kind=pb.TYPE_KIND_DATA).output) == {"id": "mine"}


def test_a_mark_is_recognised_after_a_rename_or_a_replacement_but_not_in_another_stage():
    def context(stage, address, instance_id):
        subject = pb.Subject(stack="s", stage=stage, address=address, instance_id=instance_id)
        return Context(subject, pb.Attempt(), print)

    mark = context("a", 'x["é:"]', "1").mark
    assert mark.isascii()
    assert context("a", "y", "1").owns(mark) and context("a", 'x["é:"]', "2").owns(mark)
    assert not context("a", "y", "2").owns(mark) and not context("b", 'x["é:"]', "1").owns(mark)
    assert not any(map(context("a", "y", "1").owns, [None, "", "purlin", 7]))


NOISY = """
print("before the import")
import os, subprocess
from purlin_sdk import Provider, serve
print("after it", flush=True)
os.write(1, b"raw\\n")
subprocess.run("cat; echo from a child", shell=True)
serve(Provider("demo", "1.2.3", {}))
"""


def test_stray_output_misses_the_handshake_and_the_process_ends_with_its_input(tmp_path):
    socket = tmp_path / "a %41?.sock"
    source = Path(__file__).parent.parent / "src"
    environment = {"PYTHONPATH": source, "PURLIN_PROVIDER_SOCKET": socket, "PATH": os.defpath}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", NOISY], env=environment, text=True, **pipes) as it:
        assert it.stdout.readline() == "purlin-provider 1\n"
        (tmp_path / "plain").symlink_to(socket)
        with grpc.insecure_channel(f"unix:{tmp_path}/plain") as channel:
            assert stub(channel, "GetSchema")(pb.GetSchemaRequest()).provider.version == "1.2.3"
        assert it.communicate() == ("", "before the import\nafter it\nraw\nfrom a child\n")
    assert it.returncode == 0
