set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(perf_engine perf_engine.cpp)
target_compile_options(perf_engine PRIVATE -O2)
target_link_libraries(perf_engine PRIVATE perftally)

# The rest has known counts, so no sanitizers.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-O1;-Wall;-Wextra" LINK_OPTIONS "")
add_executable(known_million million.S)
set_target_properties(known_million PROPERTIES OUTPUT_NAME million LINKER_LANGUAGE C)
target_link_options(known_million PRIVATE -nostdlib -static)

add_executable(counts_itself calls.c family.c out_of_sight.c overflows.c pages.c
  ${PROJECT_SOURCE_DIR}/tests/translator/programs/scenario.c)
add_executable(random_calls random_calls.c)
add_executable(uses_papi uses_papi.c)
target_link_libraries(uses_papi PRIVATE papi pfm)
foreach(program counts_itself random_calls uses_papi)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  target_link_libraries(${program} PRIVATE Threads::Threads)
  target_link_options(${program} PRIVATE LINKER:-z,now)
endforeach()
