perftally_layer(symbols SOURCES *.cpp */*.cpp
  USES perftally_perfdata
  PRIVATE ${CMAKE_DL_LIBS})

# Static, so it costs nothing at the start. Its Rust demangler may be linked into any program.
find_library(LIBIBERTY libiberty.a REQUIRED)
target_link_libraries(perftally_symbols PRIVATE ${LIBIBERTY})
