version: v2
clean: true
inputs:
  - directory: ../../protos
    exclude_paths:
      - ../../protos/circulo/internal
plugins:
  - local: protoc-gen-es
    out: gen
    opt: [target=ts, import_extension=js]
