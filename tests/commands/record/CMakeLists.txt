add_executable(sampled programs/sampled.cpp)
target_compile_options(sampled PRIVATE -O1 -g -fno-omit-frame-pointer)
target_link_libraries(sampled PRIVATE perftally_sampler Threads::Threads)

perftally_test(record_test LABEL host SOURCES record_test.cpp USES perftally_perfdata RUNS sampled)
perftally_test(record_lab_test LABEL lab SOURCES lab_test.cpp USES perftally_perfdata)
