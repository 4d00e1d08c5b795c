// The types that CUDA's VDPAU functions take, so that generating needs no graphics headers.
#pragma once
typedef unsigned int VdpDevice;
typedef unsigned int VdpOutputSurface;
typedef unsigned int VdpVideoSurface;
typedef void VdpGetProcAddress;
