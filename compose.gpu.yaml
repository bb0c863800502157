# docker compose -f compose.yaml -f compose.gpu.yaml up --build
services:
  foreword:
    build:
      args:
        DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
