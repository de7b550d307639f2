perftally_layer(soft SOURCES *.cpp ledger/*.cpp region/*.cpp region/*.S
  USES perftally_engines perftally_launch
  PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # By its full name: the translator depends on the layout of this version's structures.
  find_library(PERFTALLY_ZYDIS libZydis.so.4.0 REQUIRED)
  set(image ${PROJECT_BINARY_DIR}/translator/perftally_translator)
  add_dependencies(perftally_soft perftally_translator)
  set_source_files_properties(binaries.cpp PROPERTIES OBJECT_DEPENDS ${image}
    COMPILE_DEFINITIONS "PERFTALLY_IMAGE=\"${image}\";PERFTALLY_ZYDIS=\"${PERFTALLY_ZYDIS}\"")
endif()
