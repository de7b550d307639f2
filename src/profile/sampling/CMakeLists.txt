perftally_layer(sampling SOURCES *.cpp
  USES perftally_perf_event perftally_symbols)
set_source_files_properties(description.cpp PROPERTIES
  COMPILE_DEFINITIONS PERFTALLY_VERSION="${PROJECT_VERSION}")

perftally_layer(sampler_interface
  SOURCES library/*.cpp
  USES perftally_sampling Threads::Threads)

# libperftally-sampler: the Sampler, with its own copy of what it uses of the layers below.
add_library(perftally_sampler SHARED $<TARGET_OBJECTS:perftally_sampler_interface>)
add_library(perftally::sampler ALIAS perftally_sampler)
set_target_properties(perftally_sampler PROPERTIES
  OUTPUT_NAME perftally-sampler
  EXPORT_NAME sampler
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  INSTALL_RPATH $ORIGIN
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/library/libperftally-sampler.map)
target_link_libraries(perftally_sampler PRIVATE perftally_sampler_interface PUBLIC perftally)
target_link_options(perftally_sampler PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library/libperftally-sampler.map"
  LINKER:--gc-sections,-Bsymbolic-functions,-z,now ${perftally_defined})
