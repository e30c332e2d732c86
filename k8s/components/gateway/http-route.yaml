# A gateway may refuse a GRPCRoute and an HTTPRoute on one listener, and their paths are the same.
# So this route takes effect only on a listener named `json`, which must admit HTTPRoutes alone.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: circulo
  namespace: circulo
spec:
  parentRefs:
    - name: circulo
      namespace: gateway
      sectionName: json
  rules:
    - matches:
        - path: {type: PathPrefix, value: /circulo.graph.v1.GraphService}
        - path: {type: PathPrefix, value: /circulo.graph.v1.GraphImportService}
        - path: {type: PathPrefix, value: /circulo.graph.v1.GraphAdminService}
      backendRefs: [{name: circulo-graph, port: 50080}]
    - matches:
        - path: {type: PathPrefix, value: /circulo.post.v1.PostService}
        - path: {type: PathPrefix, value: /circulo.post.v1.PostImportService}
        - path: {type: PathPrefix, value: /circulo.post.v1.ModerationService}
      backendRefs: [{name: circulo-post, port: 50080}]
    - matches:
        - path: {type: PathPrefix, value: /circulo.fanout.v1.FanoutService}
      backendRefs: [{name: circulo-fanout, port: 50080}]
    - matches:
        - path: {type: PathPrefix, value: /circulo.interaction.v1.InteractionService}
        - path: {type: PathPrefix, value: /circulo.interaction.v1.InteractionImportService}
      backendRefs: [{name: circulo-interaction, port: 50080}]
    - matches:
        - path: {type: PathPrefix, value: /circulo.notification.v1.NotificationService}
        - path: {type: PathPrefix, value: /circulo.events.v1.EventService}
      backendRefs: [{name: circulo-notification, port: 50080}]
    - matches:
        - path: {type: PathPrefix, value: /circulo.search.v1.SearchService}
      backendRefs: [{name: circulo-search, port: 50080}]
    - matches:
        - path: {type: PathPrefix, value: /circulo.feed.v1.FeedService}
        - path: {type: PathPrefix, value: /circulo.feed.v1.FeedAdminService}
      backendRefs: [{name: circulo-feed, port: 50080}]
