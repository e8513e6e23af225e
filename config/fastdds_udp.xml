<?xml version="1.0" encoding="UTF-8"?>
<!-- For the node that subscribes to the camera. vpr_ros sets it unless you have a profile.
     A stock publisher shares 512 kB of memory, which one raw image overflows. This subscriber
     offers UDP addresses only, so the publisher sends the image through a socket. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_buffer</transport_id>
      <type>UDPv4</type>
      <!-- Two 1080p images. Linux grants no more than net.core.rmem_max. -->
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="images_by_udp" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_buffer</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
      <listenSocketBufferSize>16777216</listenSocketBufferSize>
      <defaultUnicastLocatorList>
        <locator>
          <udpv4/>
        </locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
