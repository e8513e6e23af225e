cmake_minimum_required(VERSION 3.16)
project(vpr_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs sensor_msgs std_msgs)
# CMake refuses to export NumPy's headers from a venv inside the source folder, and none needs them.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
endif()

# ament_python_install_package would clash with the package that rosidl generates.
install(DIRECTORY vpr_ros/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

# Programs run under the venv that built them, so a robot's bringup need not activate it.
get_filename_component(python_folder "${Python3_EXECUTABLE}" DIRECTORY)
set(programs ${PROJECT_BINARY_DIR}/programs)
foreach(script node plan vpr)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripts/${script})
  file(READ scripts/${script} text)
  if(EXISTS "${python_folder}/../pyvenv.cfg")
    string(REPLACE "/usr/bin/env python3" "${Python3_EXECUTABLE}" text "${text}")
  endif()
  # A symbolic link installs this very file, so it must have the script's permissions.
  configure_file(scripts/${script} ${programs}/${script} COPYONLY)
  file(WRITE ${programs}/${script} "${text}")
endforeach()
install(PROGRAMS ${programs}/vpr DESTINATION bin)
install(PROGRAMS ${programs}/plan ${programs}/vpr DESTINATION lib/${PROJECT_NAME})
foreach(node descriptor keyframe music player recorder rerank visualizer)
  install(PROGRAMS ${programs}/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  # From the source folder, `python -m pytest` would hide the generated messages.
  ament_add_pytest_test(pytest test TIMEOUT 1800 WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
