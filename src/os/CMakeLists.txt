perftally_layer(os
  SOURCES cpu_list.cpp cpuid.cpp file_tree.cpp
  USES perftally_base)
