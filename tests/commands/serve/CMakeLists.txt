# The tool, with a tool::open_meter that counts nothing.
add_executable(perftally_fake_meter fake_meter.cpp)
target_link_libraries(perftally_fake_meter PRIVATE perftally_main)

perftally_test(serve_test LABEL host
  SOURCES audience_test.cpp serve_test.cpp
  USES perftally_tool Threads::Threads)
add_dependencies(serve_test perftally_fake_meter)
