perftally_layer(capi SOURCES convert.cpp counters.cpp regions.cpp USES perftally_counting)

# libperftally: the C and C++ interfaces, and whatever they use of the layers below.
add_library(perftally SHARED
  $<TARGET_OBJECTS:perftally_capi>
  $<TARGET_OBJECTS:perftally_counting>
  $<TARGET_OBJECTS:perftally_base>)
add_library(perftally::perftally ALIAS perftally)
set_target_properties(perftally PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libperftally.map)
target_link_libraries(perftally PRIVATE perftally_counting)
target_include_directories(perftally PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(perftally INTERFACE cxx_std_20)
# now: no lazy binding inside an enclosing region. nodelete: threads hold pointers into it.
target_link_options(perftally PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libperftally.map"
  LINKER:--gc-sections,-Bsymbolic-functions,-z,now,-z,nodelete,-z,defs)
