//! The engine as a gRPC service, and the host of its provider processes.
