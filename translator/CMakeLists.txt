# perftally_launch is the part that the tool links, to start a program under the translator.
# perftally_translator is the freestanding executable that engines/soft embeds.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  perftally_layer(launch SOURCES linux/exec/elsewhere.cpp)
  target_include_directories(perftally_launch PUBLIC ${PROJECT_SOURCE_DIR})
  return()
endif()

file(GLOB raw_calls CONFIGURE_DEPENDS x86_64/linux/raw_*.cpp)
perftally_layer(launch SOURCES linux/exec/launcher.cpp linux/exec/program_file.cpp ${raw_calls})
target_include_directories(perftally_launch PUBLIC ${PROJECT_SOURCE_DIR})

find_path(PERFTALLY_ZYDIS_HEADERS Zydis/Decoder.h)
if(NOT PERFTALLY_ZYDIS_HEADERS)
  message(FATAL_ERROR "Zydis 4 is missing. Run scripts/setup build, or install libzydis-dev.")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.S *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/linux/exec/elsewhere.cpp)
list(FILTER sources EXCLUDE REGEX /decoding/generator/)
add_executable(perftally_translator ${sources})
target_include_directories(perftally_translator
  PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(perftally_translator SYSTEM PRIVATE ${PERFTALLY_ZYDIS_HEADERS})
set_target_properties(perftally_translator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/image.ld)

# The decoder's table is written by a program that asks Zydis about each common instruction.
find_library(PERFTALLY_ZYDIS libZydis.so.4.0 REQUIRED)
add_library(perftally_opcode_table_builder STATIC EXCLUDE_FROM_ALL
  x86_64/decoding/classifier.cpp x86_64/decoding/generator/opcode_table_builder.cpp)
target_include_directories(perftally_opcode_table_builder PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(perftally_opcode_table_builder SYSTEM PRIVATE ${PERFTALLY_ZYDIS_HEADERS})
target_compile_options(perftally_opcode_table_builder PRIVATE ${perftally_warnings} -O2)
target_link_libraries(perftally_opcode_table_builder PRIVATE ${PERFTALLY_ZYDIS})
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_executable(perftally_opcode_table x86_64/decoding/generator/main.cpp)
  target_link_libraries(perftally_opcode_table PRIVATE perftally_opcode_table_builder)
  set_target_properties(perftally_opcode_table PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set(table ${CMAKE_CURRENT_BINARY_DIR}/opcode_table.bin)
  add_custom_command(OUTPUT ${table} COMMAND perftally_opcode_table ${table}
    DEPENDS perftally_opcode_table VERBATIM)
  target_sources(perftally_translator PRIVATE ${table})
  set_source_files_properties(x86_64/decoding/decoder.cpp PROPERTIES OBJECT_DEPENDS ${table}
    COMPILE_DEFINITIONS "PERFTALLY_OPCODE_TABLE=\"${table}\"")
endif()

# The translator shares a process with a program that owns libc, fs and the vector registers. So
# these flags come last, and override whatever the rest of the build uses.
set(freestanding -O2 -fPIE -fvisibility=hidden -mno-sse -mno-mmx -fno-exceptions -fno-rtti
  -fno-stack-protector -fcf-protection=none -fno-sanitize=all
  -fno-profile-arcs -fno-asynchronous-unwind-tables -fno-strict-aliasing -U_FORTIFY_SOURCE
  -U_GLIBCXX_ASSERTIONS)
# clang would turn a choice among strings into a table of addresses, which needs relocating.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  list(APPEND freestanding -fno-jump-tables)
endif()
target_compile_options(perftally_translator
  PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${perftally_warnings};${freestanding}>")
target_link_options(perftally_translator PRIVATE -nostdlib -static-pie -fno-sanitize=all
  LINKER:-z,noseparate-code,-z,norelro -T ${CMAKE_CURRENT_SOURCE_DIR}/image.ld)
set_target_properties(perftally_translator PROPERTIES UNITY_BUILD OFF)
