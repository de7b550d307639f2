/* The offsets that the stubs share with C++. region_reader.cpp asserts each of them. */
#pragma once

/* Requests */
#define REQUESTS_INNER_STOP_STUB 0
#define REQUESTS_INNER_STOP_ARGUMENT 8
#define REQUESTS_INNER_START_STUB 16
#define REQUESTS_INNER_START_ARGUMENT 24
#define REQUESTS_AT_START 32
#define REQUESTS_AT_STOP 40
#define REQUESTS_AFTER_START 48
#define REQUESTS_BEFORE_STOP 56

/* translator::ClientRequest */
#define REQUEST_SERVED 24
