perftally_layer(perfdata SOURCES *.cpp */*.cpp
  USES perftally_os
  PRIVATE ${CMAKE_DL_LIBS})
