perftally_layer(os SOURCES *.cpp */*.cpp
  USES perftally_base)
# Tests link their own in its place.
set_source_files_properties(host_processors.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
