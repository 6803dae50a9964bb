# Writes each .cl file of FOLDER to OUTPUT, as a C++ initialiser of its name and its text.
file(GLOB files ${FOLDER}/*.cl)
set(entries "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(APPEND entries "{\"${name}\", R\"opencl(${text})opencl\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")
