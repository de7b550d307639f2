/* Where the assembly finds the fields of a direct::ReadSequence. */
#pragma once

#define SEQUENCE_COUNTERS 32

#define SEQUENCE_OUTER_STOP_STUB 0
#define SEQUENCE_OUTER_STOP_ARGUMENT 8
#define SEQUENCE_OUTER_START_STUB 16
#define SEQUENCE_OUTER_START_ARGUMENT 24
#define SEQUENCE_READS 32

#define READ_OPERAND 0
#define READ_AT_START 4
#define READ_AT_STOP 8
#define READ_SIZE 12
