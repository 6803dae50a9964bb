# Each folder uses only those before it.
foreach(folder core trace stage job plan codegen memory io device run profile tune api)
  add_subdirectory(${folder})
endforeach()
