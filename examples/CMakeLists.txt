# A project of its own, as a user's would be: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(perftally_examples C CXX)

find_package(perftally REQUIRED)

foreach(source region.cpp region_c.c named_regions.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE perftally::perftally)
endforeach()
