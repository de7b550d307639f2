perftally_layer(os
  SOURCES cpu_list.cpp cpuid.cpp file_tree.cpp kernel.cpp mapping.cpp output_file.cpp
    process_info.cpp
  USES perftally_base)
