perftally_layer(launch SOURCES elsewhere.cpp)
target_include_directories(perftally_launch PUBLIC ${PROJECT_SOURCE_DIR})
