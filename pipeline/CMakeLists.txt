# Each folder uses only those before it.
foreach(folder core trace graph job memory storage formats plan device run profile tune api)
  add_subdirectory(${folder})
endforeach()
