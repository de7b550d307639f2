perftally_layer(capi
  SOURCES convert.cpp counters.cpp regions.cpp tracking.cpp
  USES perftally_counting)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(perftally_capi PRIVATE
    libpfc/all_slots.cpp libpfc/bias.cpp libpfc/calls.cpp libpfc/cpu_slots.cpp libpfc/errors.cpp
    libpfc/event_string.cpp libpfc/platform_registers.cpp)
endif()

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
  LINKER:--gc-sections,-Bsymbolic-functions,-z,now,-z,nodelete ${perftally_defined})

# The same library, for programs that write #include "libpfc.h". It does not ask for C++20.
add_library(perftally_libpfc INTERFACE)
add_library(perftally::libpfc ALIAS perftally_libpfc)
set_target_properties(perftally_libpfc PROPERTIES EXPORT_NAME libpfc)
target_link_libraries(perftally_libpfc INTERFACE $<LINK_ONLY:perftally>)
target_include_directories(perftally_libpfc INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/perftally/compat>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/perftally/compat>)
