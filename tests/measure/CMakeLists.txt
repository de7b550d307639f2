perftally_test(measure_test LABEL unit SOURCES system_wide_test.cpp USES perftally_tool)

add_executable(many_threads many_threads.c)
target_compile_definitions(many_threads PRIVATE _GNU_SOURCE)
target_link_libraries(many_threads PRIVATE Threads::Threads)
perftally_test(exec_watch_test LABEL host SOURCES exec_watch_test.cpp)
target_compile_definitions(exec_watch_test PRIVATE "MANY_THREADS=\"$<TARGET_FILE:many_threads>\"")
add_dependencies(exec_watch_test many_threads)
