# The tool, with a run::open_meter that counts nothing.
add_executable(perftally_fake_meter fake_meter.cpp $<TARGET_OBJECTS:perftally_commands>)
target_link_libraries(perftally_fake_meter PRIVATE perftally_render)

perftally_test(serve_test LABEL host
  SOURCES audience_test.cpp serve_test.cpp
  USES perftally_render Threads::Threads)
add_dependencies(serve_test perftally_cli perftally_fake_meter)
