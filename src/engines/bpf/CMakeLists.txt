perftally_layer(bpf SOURCES *.cpp
  USES perftally_perf_event
  PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

find_program(PERFTALLY_BPF_CLANG NAMES clang REQUIRED)
find_path(PERFTALLY_LIBBPF_HEADERS bpf/bpf_helpers.h REQUIRED)
find_path(PERFTALLY_ASM_HEADERS asm/types.h REQUIRED)
target_include_directories(perftally_bpf SYSTEM PRIVATE ${PERFTALLY_LIBBPF_HEADERS})

# -g makes the BTF by which libbpf fits the program to the running kernel.
set(object ${CMAKE_CURRENT_BINARY_DIR}/program.bpf.o)
add_custom_command(OUTPUT ${object}
  COMMAND ${PERFTALLY_BPF_CLANG} --target=bpf -mcpu=v2 -std=gnu17 -O2 -g -Wall -Wextra
    $<$<BOOL:${PERFTALLY_WERROR}>:-Werror> -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
    -I${PROJECT_SOURCE_DIR}/src -idirafter ${PERFTALLY_LIBBPF_HEADERS}
    -idirafter ${PERFTALLY_ASM_HEADERS} -MD -MF ${object}.d
    -c ${CMAKE_CURRENT_SOURCE_DIR}/kernel/program.c -o ${object}
  DEPENDS kernel/program.c
  DEPFILE ${object}.d
  COMMAND_EXPAND_LISTS VERBATIM)
set_source_files_properties(program.cpp PROPERTIES
  COMPILE_DEFINITIONS PERFTALLY_BPF_OBJECT="${object}" OBJECT_DEPENDS ${object})
