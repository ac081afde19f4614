# Sets `architectures` to the GPUs to compile for, such as 75;87, in rising order.

execute_process(COMMAND ${SUREOPS_NVCC} --list-gpu-code OUTPUT_VARIABLE listed ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+" known "${listed}")
list(FILTER known EXCLUDE REGEX "^[1-5][0-9]$") # Atomic sums of doubles need sm_60.
list(REMOVE_DUPLICATES known)
list(SORT known COMPARE NATURAL)

# The GPUs of this machine.
function(sure_find_gpus result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE found RESULT_VARIABLE failed ERROR_QUIET TIMEOUT 30)
  if(failed) # As on a Jetson.
    get_filename_component(nvcc ${SUREOPS_NVCC} REALPATH)
    get_filename_component(tools ${nvcc} DIRECTORY)
    execute_process(COMMAND ${tools}/__nvcc_device_query OUTPUT_VARIABLE found
                    RESULT_VARIABLE failed ERROR_QUIET TIMEOUT 30)
  endif()
  if(failed)
    set(found "")
  endif()
  string(REPLACE "." "" found "${found}")
  string(REGEX MATCHALL "[0-9]+" found "${found}")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# The GPUs that PyTorch's variable names, as in "7.5;8.6+PTX 9.0a" or "Ampere".
function(sure_read_torch_list result)
  set(text "$ENV{TORCH_CUDA_ARCH_LIST}")
  foreach(name IN ITEMS Pascal=6.0 Volta=7.0 Turing=7.5 Ampere=8.0,8.6 Ada=8.9 Hopper=9.0
                        Blackwell=10.0,12.0)
    string(REGEX MATCH "(.*)=(.*)" ignored ${name})
    string(REPLACE ${CMAKE_MATCH_1} ${CMAKE_MATCH_2} text "${text}")
  endforeach()
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${text}")
  string(REPLACE "." "" found "${found}")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# For each GPU of the list `result`, the newest architecture of this toolkit that it can run.
function(sure_round_down result)
  set(chosen "")
  foreach(gpu IN LISTS ${result})
    set(best "")
    foreach(architecture IN LISTS known)
      if(NOT architecture GREATER gpu)
        set(best ${architecture})
      endif()
    endforeach()
    list(APPEND chosen ${best})
  endforeach()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

# The oldest architecture of each generation, whose code runs on the rest of that generation.
function(sure_list_generations result)
  set(chosen "")
  set(previous "")
  foreach(architecture IN LISTS known)
    math(EXPR generation "${architecture} / 10")
    if(NOT generation STREQUAL previous)
      list(APPEND chosen ${architecture})
    endif()
    set(previous ${generation})
  endforeach()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

if(SUREOPS_CUDA_ARCHITECTURES STREQUAL "all")
  set(architectures ${known})
elseif(SUREOPS_CUDA_ARCHITECTURES STREQUAL "native")
  sure_read_torch_list(architectures)
  if(NOT architectures)
    sure_find_gpus(architectures)
  endif()
  if(NOT architectures AND SUREOPS_TESTS) # It only has to compile.
    set(architectures 90)
  endif()
  sure_round_down(architectures)
  if(NOT architectures)
    sure_list_generations(architectures)
    # Each costs a whole compilation, and nvcc may be here by chance, unless this is NVIDIA's image.
    if(architectures AND SUREOPS_CUDA STREQUAL "AUTO" AND NOT DEFINED ENV{CUDA_VERSION})
      list(GET architectures 0 architectures)
      message(WARNING "No GPU was seen, so the kernels are built for sm_${architectures}, with PTX "
                      "for later GPUs. Set TORCH_CUDA_ARCH_LIST to build for yours.")
    endif()
  endif()
else()
  set(architectures ${SUREOPS_CUDA_ARCHITECTURES})
endif()
list(REMOVE_DUPLICATES architectures)
list(SORT architectures COMPARE NATURAL)
