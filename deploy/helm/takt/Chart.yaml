apiVersion: v2
name: takt
description: A self-hosted translation API on NVIDIA Triton
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
