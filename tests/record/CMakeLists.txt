perftally_test(sampling_test LABEL unit SOURCES sampling_test.cpp USES perftally_sampling)

add_executable(sampled programs/sampled.cpp)
target_compile_options(sampled PRIVATE -O1 -g -fno-omit-frame-pointer)
target_link_libraries(sampled PRIVATE perftally_sampler Threads::Threads)

perftally_test(record_test LABEL host SOURCES record_test.cpp USES perftally_perfdata)
add_dependencies(record_test sampled perftally_cli)

perftally_test(record_lab_test LABEL lab SOURCES lab_test.cpp USES perftally_perfdata)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  perftally_test(skid_test LABEL host SOURCES skid_test.cpp programs/call_tree.S
    USES perftally_sampling perf_file_builder)
  add_dependencies(skid_test perftally_cli)
endif()
