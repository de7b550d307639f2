/* The offsets that the stubs share with C++. The C++ asserts each of them. */
#pragma once

/* StubArguments */
#define ARGUMENTS_INNER_STOP_STUB 0
#define ARGUMENTS_INNER_STOP_ARGUMENT 8
#define ARGUMENTS_INNER_START_STUB 16
#define ARGUMENTS_INNER_START_ARGUMENT 24
#define ARGUMENTS_AT_START 32
#define ARGUMENTS_AT_STOP 40
#define ARGUMENTS_AFTER_START 48
#define ARGUMENTS_BEFORE_STOP 56

/* SnapshotArguments, and the record that its stubs fill */
#define SNAPSHOT_ARGUMENTS_HEADER 8
#define RECORD_AT_START 24
#define RECORD_AT_STOP 88

/* translator::ClientRequest */
#define REQUEST_SERVED 24
