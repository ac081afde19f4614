# Sets `architectures` to the GPUs to compile for, such as 75;87, in rising order.

execute_process(COMMAND ${SUREOPS_NVCC} --list-gpu-code OUTPUT_VARIABLE listed ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+" known "${listed}")
list(FILTER known EXCLUDE REGEX "^[1-5][0-9]$") # Atomic sums of doubles need sm_60.
list(REMOVE_DUPLICATES known)
list(SORT known COMPARE NATURAL)

# The newest architecture that this toolkit knows and each GPU of this machine can run.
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
  set(chosen "")
  foreach(gpu IN LISTS found)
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

if(SUREOPS_CUDA_ARCHITECTURES STREQUAL "all")
  set(architectures ${known})
elseif(SUREOPS_CUDA_ARCHITECTURES STREQUAL "native")
  sure_find_gpus(architectures)
  if(known AND NOT architectures) # Its PTX runs on every later GPU.
    list(GET known 0 architectures)
  endif()
else()
  set(architectures ${SUREOPS_CUDA_ARCHITECTURES})
endif()
list(REMOVE_DUPLICATES architectures)
list(SORT architectures COMPARE NATURAL)
