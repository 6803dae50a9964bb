# Each folder uses only those before it.
foreach(folder core trace graph job memory storage objects formats geo plan device exec batch profile tune api)
  add_subdirectory(${folder})
endforeach()
