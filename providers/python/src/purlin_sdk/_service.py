"""Routes each request to its type and provider instance, and turns exceptions into replies."""

import contextlib
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import _calls, _convert, _diff
from ._declared import Declared
from ._proto import provider_pb2 as pb
from ._proto import value_pb2
from .context import Context
from .errors import Error, MissingCredentials, NoAnswer, diagnostic, sendable
from .provider import Provider
from .unknowns import NotYetKnown, if_known


class Unimplemented(Exception):
    pass


@dataclass
class _Instance:
    config: object
    running: set[Context] = field(default_factory=set)


@dataclass(frozen=True)
class Call:
    run: Callable[["Service", Context, Any], Any]
    result: type
    #: It may have an effect, so a bug in it leaves the outcome in doubt.
    changes: bool = False


class Service:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._lock = threading.Lock()
        self._instances: dict[str, _Instance] = {}
        self._turns = weakref.WeakValueDictionary[str, threading.Semaphore]()

    def answer(self, call: Call, cx: Context, request: Any) -> Any:
        """The call's result, with its diagnostics. Raises only `NoAnswer` and `Unimplemented`."""
        result = call.result()
        try:
            result = call.run(self, cx, request)
        except Unimplemented:
            raise
        except Error as error:
            cx._diagnostics.append(diagnostic(error))
        except NotYetKnown as unknown:
            name = str(unknown) or "a binding"
            summary = f"the provider needs {name}, which is not yet known"
            cx._diagnostics.append(diagnostic(Error("input_unknown", summary)))
        except NoAnswer as doubt:
            if call.changes:
                raise
            cx._diagnostics.append(diagnostic(Error("no_answer", str(doubt))))
        except BaseException as bug:
            traceback.print_exc()
            place = traceback.extract_tb(bug.__traceback__)[-1]
            summary = f"{type(bug).__name__}: {bug} (at {place.filename}:{place.lineno})"
            if call.changes:
                raise NoAnswer(summary) from bug
            advice = "This is a bug in the provider. Report it to its authors."
            cx._diagnostics.append(diagnostic(Error("provider_bug", summary, help=advice)))
        if cx._diagnostics:
            result.diagnostics.extend(cx._diagnostics)
        return result

    def get_schema(self, cx: Context, request: pb.GetSchemaRequest) -> pb.GetSchemaResponse:
        types = (self._provider._types.get((name.kind, name.name)) for name in request.types)
        return pb.GetSchemaResponse(
            provider=self._provider._schema, types=[found.schema for found in types if found]
        )

    def validate(self, cx: Context, request: pb.ValidateRequest) -> pb.ValidateResponse:
        if request.HasField("type"):
            declared = self._provider._find(request.type.kind, request.type.name)
            _calls.validate(declared, cx, request.inputs)
        else:
            self._validated_config(cx, request.inputs)
        return pb.ValidateResponse()

    def _validated_config(self, cx: Context, sent: value_pb2.Value) -> Any:
        config = self._provider._config.decode(sent)
        if config is not None:
            with if_known():
                config.validate(cx)
        return config

    def configure(self, cx: Context, request: pb.ConfigureRequest) -> pb.ConfigureResponse:
        config = self._validated_config(cx, request.config)
        cx._diagnostics.clear()
        reply = pb.ConfigureResponse()
        try:
            if config is not None:
                config.configure(cx)
        except MissingCredentials as advice:
            reply.missing_credentials = sendable(str(advice)) or "Supply its credentials."
        with self._lock:
            self._instances[request.provider_instance] = _Instance(config)
        return reply

    def stop(self, cx: Context, request: pb.StopRequest) -> pb.StopResponse:
        with self._lock:
            instance = self._instances.pop(request.provider_instance, None)
            for running in instance.running if instance else ():
                running._cancelled.set()
        return pb.StopResponse()

    def diff(self, cx: Context, request: pb.DiffRequest) -> pb.DiffResponse:
        declared = self._provider._find(pb.TYPE_KIND_RESOURCE, request.subject.type)
        if declared.schema.lifecycle.diffs_unconfigured and not request.subject.provider_instance:
            return _diff.diff(declared, cx, request)
        with self.about(cx, request.subject, pb.TYPE_KIND_RESOURCE):
            return _diff.diff(declared, cx, request)

    @contextlib.contextmanager
    def about(self, cx: Context, subject: pb.Subject, kind: int) -> Iterator[Declared]:
        """Joins a call to its provider instance, and gives its type."""
        declared = self._provider._find(kind, subject.type)
        with self._lock:
            instance = self._instances.get(subject.provider_instance)
            if instance is None:
                summary = "the provider was stopped, or never configured"
                raise Error("provider_not_configured", summary)
            instance.running.add(cx)
        cx._config = instance.config
        try:
            with self._turn(cx):
                yield declared
        finally:
            with self._lock:
                instance.running.discard(cx)

    @contextlib.contextmanager
    def _turn(self, cx: Context) -> Iterator[None]:
        """A thread cannot be killed, so a call that the engine gave up on may still be at work.
        The next call about that object waits for it."""
        turn = threading.Semaphore()
        if cx.instance_id:
            with self._lock:
                turn = self._turns.setdefault(cx.instance_id, turn)
        while not turn.acquire(timeout=0.05):
            cx.sleep(0)
        try:
            cx.sleep(0)
            yield
        finally:
            turn.release()


def _typed(
    handle: Callable[[Declared, Context, Any], Any], needs: str | None = None
) -> Callable[[Service, Context, Any], Any]:
    def run(service: Service, cx: Context, request: Any) -> Any:
        kind = getattr(request, "kind", pb.TYPE_KIND_RESOURCE)
        with service.about(cx, request.subject, kind) as declared:
            if needs and not declared.overrides(needs):
                raise Unimplemented
            return handle(declared, cx, request)

    return run


CALLS = {
    "GetSchema": Call(Service.get_schema, pb.GetSchemaResponse),
    "Validate": Call(Service.validate, pb.ValidateResponse),
    "Configure": Call(Service.configure, pb.ConfigureResponse),
    "Stop": Call(Service.stop, pb.StopResponse),
    "Upgrade": Call(_typed(_convert.upgrade, "upgrade"), pb.UpgradeResponse),
    "Move": Call(_typed(_convert.move, "move_from"), pb.MoveResponse),
    "Read": Call(_typed(_calls.read), pb.ReadResponse),
    "Diff": Call(Service.diff, pb.DiffResponse),
    "ResolveRef": Call(_typed(_calls.resolve_ref, "resolve_ref"), pb.ResolveRefResponse),
    "Precreate": Call(_typed(_calls.precreate, "precreate"), pb.ChangeResult, changes=True),
    "Reconcile": Call(_typed(_calls.reconcile, "reconcile"), pb.ChangeResult, changes=True),
    "Delete": Call(_typed(_calls.delete, "delete"), pb.DeleteResult, changes=True),
    "Invoke": Call(_typed(_calls.invoke), pb.InvokeResult, changes=True),
}
