<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS shares 512 kB of memory by default. A raw camera image overflows that, and is sent
     again some 10 ms later. This gives it 16 MB. Set FASTRTPS_DEFAULT_PROFILES_FILE to this file
     for both the camera and vpr_ros, where net.core.rmem_max cannot be raised. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_images</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_images</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
