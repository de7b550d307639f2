add_subdirectory(symbols)
add_subdirectory(sampling)

perftally_layer(profile SOURCES *.cpp
  USES perftally_symbols)
