perftally_layer(base SOURCES *.cpp USES fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
# The parser is slow to compile, and is rarely changed.
set_source_files_properties(json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
