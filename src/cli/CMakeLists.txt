perftally_layer(commands SOURCES *.cpp
  USES perftally_render)
# Tests link their own in its place.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The tool holds its own copy of the library, so it runs from wherever it is put.
add_executable(perftally_cli $<TARGET_OBJECTS:perftally_commands>)
set_target_properties(perftally_cli PROPERTIES OUTPUT_NAME perftally)
target_link_libraries(perftally_cli PRIVATE perftally_render)
target_link_options(perftally_cli PRIVATE LINKER:--gc-sections)
