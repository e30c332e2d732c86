apiVersion: apps/v1
kind: Deployment
metadata:
  name: circulo
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: circulo}
  template:
    metadata:
      labels: {app.kubernetes.io/name: circulo}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: circulo
          image: circulo:0.1.0
          command: [circulo]
          args: [serve]
          envFrom:
            - configMapRef: {name: circulo}
            - secretRef: {name: circulo-extra, optional: true}
          env:
            - {name: CIRCULO_LISTEN, value: "0.0.0.0:50051"}
            - {name: CIRCULO_HTTP_LISTEN, value: "0.0.0.0:50080"}
            - {name: CIRCULO_HEALTH_LISTEN, value: "0.0.0.0:50052"}
            - {name: CIRCULO_JWT_SECRET_FILE, value: /run/secrets/circulo-jwt/secret}
            - {name: OTEL_EXPORTER_PROMETHEUS_HOST, value: "0.0.0.0"}
            - {name: OTEL_EXPORTER_PROMETHEUS_PORT, value: "9464"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 50080}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50052, service: live}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            timeoutSeconds: 2
          # Not the stores: restarting doesn't bring one back.
          livenessProbe:
            grpc: {port: 50052, service: live}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: jwt, mountPath: /run/secrets/circulo-jwt, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Optional, so that the pod starts, and its log says what is missing.
        - name: jwt
          secret: {secretName: circulo-jwt, optional: true}
        - name: tmp
          emptyDir: {}
