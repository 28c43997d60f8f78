//! Purlin's gRPC messages and services.
