# Headless, so that gRPC clients see each replica and balance over them.
apiVersion: v1
kind: Service
metadata:
  name: circulo
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: circulo}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 50080, targetPort: http, appProtocol: http}
